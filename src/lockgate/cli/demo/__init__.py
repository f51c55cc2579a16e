"""`lockgate demo`: a mail assistant meets a prompt injection."""
