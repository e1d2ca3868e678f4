# One call, with the passage, the question and its options.
name: direct
read: text # text: the reply's stated answer | logprobs: the letter that is the likeliest first token, for small models
