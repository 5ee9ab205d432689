- id: skillctl-validate
  name: validate agent skills
  description: Check that the changed skills will load in every agent.
  entry: skillctl validate
  language: python
  files: (?i)(^|/)skill\.(md|json)$
  require_serial: true
- id: skillctl-audit
  name: audit agent skills
  description: Look through every skill in the repository for hidden text, keys and risky commands.
  entry: skillctl audit .
  language: python
  pass_filenames: false
