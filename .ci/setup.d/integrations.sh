# The frameworks and the MCP SDK, with the model classes that the tests drive. pip must see all the bounds at once.
pip install --quiet --editable '.[test,langchain,pydantic-ai,openai-agents,strands,mcp]' \
    langchain-openai langchain-anthropic types-jsonschema
