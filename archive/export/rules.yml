# Kingfisher's own rules are made for alerts on source code, so they pass over what they cannot verify.
# These add shapes that a terminal shows. Secrets with no shape are found by labels.py and places.py.
rules:
  - id: threadkeep.anthropic-key
    name: Any Anthropic key or OAuth token, whole or cut short
    pattern: '(sk-ant-[a-z]{3,8}[0-9]{2}-[A-Za-z0-9_-]{8,})'
  - id: threadkeep.api-key
    name: A key in the sk- form that many model providers use
    pattern: '(?:\b|\\[nt])(sk-[A-Za-z0-9_-]{24,})'
  - id: threadkeep.aws-access-key-id
    name: An AWS access key id with no secret key beside it
    pattern: '((?:AKIA|ASIA)[A-Z2-7]{16})\b'
  - id: threadkeep.authorization
    name: The credentials of an Authorization header
    pattern: '(?i)(?:bearer|authorization["'':= ]{1,5}(?:basic|token)) ([a-z0-9+/_.~=-]{12,})'
  - id: threadkeep.url-password
    name: A password in a URL, however weak
    pattern: '://[^\s:/@"'']{0,64}:([^\s/"'']{3,})@[A-Za-z0-9\[]'
