name: demo-bud
suite: bud
title: Synthetic bud demo
description: >-
  200 generated pictures of small, tall buds on foliage, with shooting angle and illumination recorded.
synthetic: true
generator: buds
licence: Apache-2.0
protocol:
  image_size: 128
  batch_size: 8
  epochs: 14
  epochs_by_model:
    faster-rcnn: 4
  seeds: 1
