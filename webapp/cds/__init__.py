"""A CDS Hooks service, which brings the risk to a chart as it is opened."""
