name: demo-cultivar
suite: cultivar
title: Synthetic fruit demo
description: >-
  640 generated pictures of five made-up cultivars of fruit on foliage.
synthetic: true
generator: fruit
licence: Apache-2.0
protocol:
  split: [3, 1, 4]  # quick to train, with enough test images to tell models apart
  image_size: 96
  epochs: 4
  seeds: 1
