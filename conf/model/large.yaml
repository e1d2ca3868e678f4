defaults: [base]

backbone: null # no published BERT has this shape
hidden_size: 1024
num_hidden_layers: 48
num_attention_heads: 16
intermediate_size: 4096
pre_norm: true # also scales the initial residual branches down by the depth
attention_probs_dropout_prob: 0.0
position_encoding: rotary
composed_size: 256
