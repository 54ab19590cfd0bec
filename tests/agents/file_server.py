"""An MCP server of someone else's, whose one tool writes a file."""

from pathlib import Path

from mcp.server import MCPServer

server = MCPServer("files")


@server.tool()
def write_file(path: str, content: str) -> str:
    Path(path).write_text(content)
    return "Written."


if __name__ == "__main__":
    server.run()
