"""A companion to two papers on recognising faces under changing light."""

from dfe_lib._io.image import read_image
from dfe_lib.data.faces import Faces
from dfe_lib.databases import load
from dfe_lib.experiments.open_set import evaluate_open_set
from dfe_lib.experiments.protocols import evaluate
from dfe_lib.experiments.table2 import table2
from dfe_lib.gallery.align import align
from dfe_lib.gallery.gallery import Gallery
from dfe_lib.methods._decomposed_eigenface import DecomposedEigenface
from dfe_lib.methods._decomposition import Decomposition
from dfe_lib.methods._subspaces import Fisherface, LinearSubspace
from dfe_lib.methods.edges import edges, hill
from dfe_lib.methods.eigenhill import Eigenedge, Eigenface, Eigenhill
from dfe_lib.methods.features import DecomposedFeatures, PlainFeatures
from dfe_lib.methods.texture import DecomposedTexture

__all__ = [
    "DecomposedEigenface",
    "DecomposedFeatures",
    "DecomposedTexture",
    "Decomposition",
    "Eigenedge",
    "Eigenface",
    "Eigenhill",
    "Faces",
    "Fisherface",
    "Gallery",
    "LinearSubspace",
    "PlainFeatures",
    "align",
    "edges",
    "evaluate",
    "evaluate_open_set",
    "hill",
    "load",
    "read_image",
    "table2",
]

__version__ = "0.5.1"
