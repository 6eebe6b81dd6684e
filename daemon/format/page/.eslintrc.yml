root: true
extends: eslint:recommended
env: { browser: true, es6: true }
parserOptions: { ecmaVersion: 2020 }
rules:
  # A page's scripts share one scope. tsc sees them together, and finds undefined names.
  no-undef: off
  no-unused-vars: [error, { vars: local }]
  eqeqeq: error
  max-len: [error, 100]
  no-eval: error
  no-shadow: error
  no-var: error
  prefer-const: error
  semi: error
  # Names from profiled programs must never be parsed as markup.
  no-restricted-properties:
    - error
    - property: innerHTML
    - property: outerHTML
    - property: insertAdjacentHTML
