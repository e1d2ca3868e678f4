defaults: [base]

backbone: null
freeze_resnet: true # training it would cost more than the rest of this model
hidden_size: 192
num_hidden_layers: 2
num_attention_heads: 6
intermediate_size: 384
pre_norm: true
initializer_range: 0.06
hidden_dropout_prob: 0.0
attention_probs_dropout_prob: 0.0
position_encoding: rotary # a short run has no time to learn a table of positions
composed_size: 32
pinyin_size: 32
fusion_rank: 32
