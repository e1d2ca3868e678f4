backbone: hfl/chinese-bert-wwm-ext # hub id or folder of a BERT, RoBERTa or RPGCM; null starts from scratch
new_head: false # accept a backbone that has no masked-LM head, and start the head at random
variants: true # a character that the backbone lacks starts from its listed variant; false: from look-alikes only
position_start: extend # extend: keep the backbone's 512 rows and repeat them | interpolate
resnet: timm/resnet18.a1_in1k # hub id or .safetensors file; null for random weights
freeze_resnet: null # null is true with pool_pieces=embedding, and otherwise false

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

# Where a character's pieces are averaged. embedding: a token is a whole character, as in a Chinese BERT.
# true: a token is a piece, and the layers see their mean. false, as in the paper: the layers see each piece.
pool_pieces: embedding
composed_size: 128 # with embedding: the width at which pieces, glyph and pinyin are fused
position_unit: character # where tokens are pieces. character: they share a position | piece
piece_start: characters # where tokens are pieces. characters: from the backbone's rows | random

glyph: true
pinyin: true
pinyin_size: 64
fusion: dynamic # dynamic | sum | concat
fusion_layers: null # dynamic fusion runs again before these layers; null is none, or with pieces the middle one
fusion_rank: 64
