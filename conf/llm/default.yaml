model: ${oc.select:model.name,null} # a folder or a hub id; with base_url, the server's name for it
base_url: null # of an OpenAI-compatible server, such as http://localhost:8000/v1; null runs the model here
api_key_env: OPENAI_API_KEY # the variable that holds the key, if the server wants one
concurrency: 8 # requests in flight
requests_per_minute: null
retries: 5
timeout: 120 # seconds
extra_body: {} # for a server: +llm.extra_body.<field>=<value> adds a field to each request, and null removes one
batch_tokens: 16384 # a local model's batch, with its padding and replies
accelerator: ${oc.select:trainer.accelerator,auto} # a local model takes one device
precision: ${oc.select:trainer.precision,auto}
cache: null # a folder for the replies; null is run_dir/replies for a server, and in $RPGCM_CACHE for a local model
batch: null # a folder: write the requests there as OpenAI Batch files, and read the results files that you put there
max_tokens: 512
reasoning_tokens: 8192 # a reply that is cut because the model reasoned is asked for again with this much more room
temperature: null # null is 0; on an encoder's task and for translation, the RPGCM paper's 0.3
top_p: null # null is 1; there, 0.9
