backbone: hfl/chinese-bert-wwm-ext # hub id or folder of a BERT; null starts from scratch
piece_start: characters # characters: from the backbone's rows, new parts silent | random
position_start: extend # extend: keep the backbone's 512 rows and repeat them | interpolate
resnet: timm/resnet18.a1_in1k # hub id or .safetensors file; null for random weights
freeze_resnet: false

hidden_size: 768
num_hidden_layers: 12
num_attention_heads: 12
intermediate_size: 3072
pre_norm: false
hidden_dropout_prob: 0.1
attention_probs_dropout_prob: 0.1
initializer_range: 0.02

max_position_embeddings: 2048
position_encoding: learned # learned | rotary
position_unit: character # character: its pieces share a position | piece
pool_pieces: true # the layers see the mean of a character's pieces, as one position

glyph: true
pinyin: true
pinyin_size: 64
fusion: dynamic # dynamic | sum | concat
fusion_layers: null # dynamic fusion runs again before these layers; null is the middle one
fusion_rank: 64
