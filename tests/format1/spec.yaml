spec_version: 1
name: colours
suite: cultivar
path: photos
synthetic: true
classes: [blue, green, red]
protocol: {image_size: 32, epochs: 6, batch_size: 4}
fingerprint: '8d5a7595d2527d44'
