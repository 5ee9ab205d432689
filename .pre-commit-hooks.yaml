- id: skillctl-check
  name: check agent skills
  description: Check the project's store, and all else that its agents read.
  entry: skillctl check
  language: python
  pass_filenames: false
  always_run: true
- id: skillctl-validate
  name: validate agent skills
  description: Check that the changed skills will load in every agent.
  entry: skillctl validate
  language: python
  # A page called docs/skill.md is no skill.
  files: (^|/)SKILL\.md$|(^|/)\.?skills/.+/(?i:skill\.(md|json))$
  # Test data is broken on purpose. Under skills/, `test` is a topic.
  exclude: (?i)(^|/)(_*(tests?[-_.]?)?fixtures?_*|test[-_]?data)/|^((?!skills/)[^/]+/)*_*tests?_*/
  require_serial: true
- id: skillctl-audit
  name: audit agent skills
  description: Look through every skill in the repository for hidden text, keys and risky commands.
  entry: skillctl audit .
  language: python
  pass_filenames: false
