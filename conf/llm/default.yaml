model: ${model.name} # a folder or a hub id; with base_url, the server's name for it
base_url: null # of an OpenAI-compatible server, such as http://localhost:8000/v1; null runs the model here
api_key_env: OPENAI_API_KEY # the variable that holds the key, if the server wants one
concurrency: 8 # requests in flight
requests_per_minute: null
retries: 5
timeout: 120 # seconds
batch_tokens: 16384 # a local model's batch, with its padding and replies
accelerator: ${trainer.accelerator} # a local model takes one device
precision: ${trainer.precision}
cache: null # a folder for the replies; null is in $RPGCM_CACHE
max_tokens: 512
temperature: 0.0
top_p: 1.0
