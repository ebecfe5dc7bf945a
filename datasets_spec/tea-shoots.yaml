name: tea-shoots
suite: bud
title: Tea shoots
description: >-
  Tea canopies from five fixed cameras, with every shoot outlined: 202 tiles of 46 photos, and flipped or turned copies
  of them. The four classes are undocumented, so they are merged. The published split puts tiles of one photo on both
  sides, so folds replace it.
source: https://github.com/csc926/tea_shoot_dataset, at commit 0de96772
licence: MIT in its licence file, CC BY 4.0 in its data.yaml
citation: Chen, Chen, Lin and Lin, Computers and Electronics in Agriculture, doi:10.1016/j.compag.2025.111251
url: https://github.com/csc926/tea_shoot_dataset/archive/0de9677243f5511517c07886815a6c8e48755c95.zip
content_sha256: 6a6e6d33b760ef728d76ae7acaea1bd252b1fb91801c07b5e88da7ae35a1b7f0
classes: '*=shoot'
conditions:
  camera: '^([^_]+)_'
protocol:
  folds: 3
  image_size: 256
  tile_size: 768
  batch_size: 8
  epochs: 22
  epochs_by_model:
    faster-rcnn: 7  # on a CPU, that is more time than any YOLO's 22 take
  augmentation: [mosaic, affine, flip, turn]  # the cameras look down
fingerprint: 6b8d78281e2b44f0
