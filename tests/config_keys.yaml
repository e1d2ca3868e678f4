# What users' command lines and config files may rely on. Add to it before a release.
# A removal needs an upgrade step in CHANGELOG.md.

configs: # a name, and the file and overrides that compose it
  pretrain: prepare experiment=rpgcm_base
  finetune: train experiment=finetune task=classification
  evergreen: train experiment=evergreen
  hrtune: train experiment=hrtune_a2
  exam: evaluate task=exam solver=virtual
  kristeva: evaluate task=kristeva solver=direct
  app: app
  build-crisis: build/crisis
  build-hrbench: build/hrbench
  build-kristeva: build/kristeva

required:
  pretrain: [job]
  finetune: [model.name]
  build-hrbench: [data.path]
  build-kristeva: [data.path]

keys: # by the configs that have them, then by section; "" is the top level
  pretrain finetune evergreen hrtune exam kristeva app build-crisis build-hrbench build-kristeva:
    "": dry_run encoding name recipe run_dir seed
    data: path
  exam kristeva app build-crisis build-hrbench build-kristeva:
    llm: accelerator api_key_env base_url batch batch_tokens cache concurrency extra_body max_tokens model
      precision reasoning_tokens requests_per_minute retries temperature timeout top_p
  finetune evergreen hrtune exam kristeva app:
    model: name
  pretrain finetune evergreen hrtune exam kristeva:
    batch: length workers
    data: heldout
    logger: group tags wandb_entity wandb_project
    optimizer: betas clip lr warmup weight_decay
    trainer: accelerator activation_checkpointing checkpoint_every checkpoint_minutes deterministic devices
      export keep_best keep_checkpoints log_every max_steps nodes offload precision strategy validate_every
  finetune evergreen hrtune exam kristeva:
    batch: size tokens
  pretrain finetune evergreen exam kristeva:
    model: freeze_resnet
  finetune evergreen exam kristeva:
    "": epochs
    data: max_test max_train test
  finetune hrtune exam kristeva:
    data: keep_copies
  pretrain build-crisis build-hrbench build-kristeva:
    "": job
  exam kristeva app:
    solver: name read
  finetune exam kristeva:
    data: cut
    task: head name paper
  build-hrbench build-kristeva:
    data: part_characters
  exam app:
    solver: amr_sentences amr_triples background clause_file clauses dictionary encoder evidence max_distance
      notes overlap passage_quotes pooling rotations strategy translate translation_quotes translation_tokens
      unit
  exam kristeva:
    "": against seeds shots
  finetune exam:
    task: folder reader source
  pretrain build-crisis:
    data: sources
  app:
    "": host pages port upload_mb
    read: entities loans models punctuator words
  build-crisis:
    "": annotate drop sources
    crisis: commit files folder git name path
    data: exclude max_questions
    split: dev test
  build-hrbench:
    "": false_options questions_per_paper
    data: year year_table
    review: min_reliability min_reviewers
    similarity: options sources
    tries: check false_options true_options
  build-kristeva:
    "": distractor_model drop_reviewed tries
    data: min_grade out_of passing_letters private_names public_names
  evergreen:
    data: passage
    data.test_source: commit files folder git
    data.train_source: commit files folder git
    model: channels heads kernel layers selector
    optimizer: encoder_lr
  exam:
    task: by files multiple paper_subsets test_year
  finetune:
    task: columns header ignore instruction into_classical labels metric paper_llms paper_note test train
  hrtune:
    data: cite ignore sets test_year too_long
    lora: alpha rank
    optimizer: schedule
  kristeva:
    task: drop_dependents min_reviewers
  pretrain:
    "": shard shards
    batch: micro_rows rows short_length short_steps
    data: assets commentary deduplicate encoding ltp_device ltp_model max_document_characters mix
      near_threshold prepared punctuator segmenter text_field workers
    glyphs: kaiti latin outlines
    loans: negatives per_row source temperature
    loss: cross loan mlm sampled_classes
    masking: character collapse cross_rate piece rate row_dropout word
    model: attention_probs_dropout_prob backbone composed_size fusion fusion_layers fusion_rank glyph
      hidden_dropout_prob hidden_size initializer_range intermediate_size max_position_embeddings new_head
      num_attention_heads num_hidden_layers piece_start pinyin pinyin_size pool_pieces position_encoding
      position_start position_unit pre_norm resnet variants
    optimizer: cooldown muon_lr name
    showcase: masks picture
    tokenizer: method predicted size weighting
    trainer: check_memory
    validation: baselines rows

corpus:
  CorpusSpec: assets deduplicate heldout ltp_device ltp_model max_document_characters mix near_threshold path
    prepared punctuator segmenter sources text_field workers
  GitAsset: commit folder git path
  HubDataset: config name revision split
  NpmAsset: folder npm path sha256 version
  Source: asset category hub include max_characters path records text_field

groups:
  ablation: character_bert character_masking compact concat default full no_cross no_glyph no_loan no_pinyin
    pieces_only pooled sum unigram wordpiece
  build: crisis hrbench kristeva
  data: demo public
  experiment: evergreen finetune hrtune_a1 hrtune_a2 hrtune_a3 hrtune_a4 hrtune_tiny rpgcm_base rpgcm_large
    rpgcm_micro rpgcm_paper rpgcm_tiny
  llm: default
  logger: csv wandb
  model: base large tiny
  recipe: evergreen finetune hrtune pretrain
  solver: direct virtual virtual_paper
  sweep: ablations loss_weights lr
  task: ac_eval acre agieval_history aligned annotators atrc c3 c3bench c3bench_cls c3bench_ner c3bench_punc
    c3bench_retr c3bench_trans cclue cclue_fspc cclue_mrc cclue_ner ccmrc chid chisiec choice classical_modern
    classical_punctuation classification clt crisis entities evahan exam fewclue_chid fspc gaokao_history gjc
    glner hrbench irc kristeva ncr punc punctuation tlc tlc_fine tongjiazi_detection tongjiazi_recognition
    translation wyweb wywmt wywrc
  tokenizer: compact radical
  trainer: ddp fsdp2 single zero2 zero2_offload zero3 zero3_offload
