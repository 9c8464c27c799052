- id: dokoro-guard
  name: dokoro guard
  description: Warn when another live agent holds a staged file. With the argument --strict, fail.
  entry: dokoro guard check
  language: python
  stages: [pre-commit]
  # The guard asks git itself, because the framework leaves deleted files out.
  pass_filenames: false
  always_run: true
  # Otherwise the warning of a hook that passes is hidden.
  verbose: true
