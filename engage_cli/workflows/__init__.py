"""Jobs that span layers."""
