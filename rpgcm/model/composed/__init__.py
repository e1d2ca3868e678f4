"""The default model while it is pretrained: a character's vector is its own row plus a composed part."""
