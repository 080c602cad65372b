name: dfe
channels:
  - conda-forge
dependencies:
  - python=3.14
  - make
  - pip
  - pip:
      - -c constraints.txt
      - -e .[lab,test,book,browser,peers]
