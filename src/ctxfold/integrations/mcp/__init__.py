"""`ctxfold mcp`: a proxy in front of an MCP server, which shrinks its oversized results and adds recall."""
