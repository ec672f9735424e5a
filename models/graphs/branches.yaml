# The task of fashion-mnist.yaml, with a branch for each half of the picture. The branches need
# nothing from each other, so `--schedule parallel` runs them at once. `make fashion-mnist` trains
# this one too.
weights: branches.safetensors
input: {name: picture, shape: [28, 28]}
nodes:
  pixels: {op: Reshape, inputs: picture, shape: [784]}

  top_half: {op: Slice, inputs: pixels, end: 392}
  top: {op: Linear, inputs: top_half, weight: top.weight, bias: top.bias}
  top_relu: {op: ReLU, inputs: top}
  top_norm: {op: RMSNorm, inputs: top_relu}

  bottom_half: {op: Slice, inputs: pixels, start: 392}
  bottom: {op: Linear, inputs: bottom_half, weight: bottom.weight, bias: bottom.bias}
  bottom_relu: {op: ReLU, inputs: bottom}
  bottom_norm: {op: RMSNorm, inputs: bottom_relu}

  both: {op: Add, inputs: [top_norm, bottom_norm]}
  scores: {op: Linear, inputs: both, weight: scores.weight, bias: scores.bias}
  chances: {op: Softmax, inputs: scores}
output: chances
