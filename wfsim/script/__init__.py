"""JavaScript -> Plan: a workflow script is executed in a sandbox, with made-up answers."""
