"""An MCP server that answers in every form, and hangs or dies when it is asked to.

It writes its folder, its own process id and that of a child to the file that it is given.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

TOOLS = "state", "add", "blocks", "structured", "refuse", "reject", "echo", "env", "hang", "die"
folder, processes, *mode = sys.argv[1:]
child = subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL)
with Path(processes).open("a") as file:
    print(json.dumps([folder, os.getpid(), child.pid]), file=file)
print("starting with", os.environ.get("API_KEY"), file=sys.stderr, flush=True)
print("a stray line", flush=True)
if mode == ["hang"]:
    time.sleep(600)


def text(value):
    return {"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}


def result(name, arguments):
    if name == "add":
        Path(folder, str(len(list(Path(folder).iterdir())))).touch()
    if name == "hang":
        time.sleep(600)
    if name == "die":
        sys.exit("out of memory")
    image = {"type": "image", "data": "AA==", "mimeType": "image/png"}
    return {
        "blocks": {"content": [text("one"), image, text("two")]},
        "structured": {"content": [], "structuredContent": {"n": 1}},
        "refuse": {"content": [text("not today")], "isError": True},
        "echo": {"content": [text([arguments, arguments == {"path": folder}])]},
        "env": {"content": [text(dict(os.environ) | {"cwd": str(Path.cwd())})]},
    }.get(name, {"content": [text({"files": len(list(Path(folder).iterdir()))})]})


for line in sys.stdin:
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "awkward", "version": "1"}}
        answer = {"result": about | {"protocolVersion": params["protocolVersion"]}}
    elif method == "tools/list":
        names, more = (TOOLS[5:], {}) if params.get("cursor") else (TOOLS[:5], {"nextCursor": "5"})
        tools = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
        answer = {"result": {"tools": tools} | more}
    elif method == "tools/call" and params["name"] != "reject":
        answer = {"result": result(params["name"], params.get("arguments"))}
    else:
        answer = {"error": {"code": -32601, "message": "rejected"}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"]} | answer), flush=True)
