"""Tables in, model bundles out; bundles in, risks and explanations out."""
