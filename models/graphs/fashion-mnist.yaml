# Sorts 28x28 pictures of clothes into ten classes. `make fashion-mnist` trains the weights and
# puts them, with a copy of this file and the test pictures, in build/fashion-mnist.
weights: fashion-mnist.safetensors
input: {name: picture, shape: [28, 28]}
nodes:
  pixels: {op: Reshape, inputs: picture, shape: [784]}
  hidden: {op: Linear, inputs: pixels, weight: hidden.weight, bias: hidden.bias}
  relu: {op: ReLU, inputs: hidden}
  scores: {op: Linear, inputs: relu, weight: scores.weight, bias: scores.bias}
  chances: {op: Softmax, inputs: scores}
output: chances
