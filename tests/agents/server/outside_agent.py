"""An agent of the OpenAI Agents SDK. Its arguments are the addresses of its tools and its model.

It has a process of its own, since the SDK's module, `agents`, has the name of an example's file.
"""

import asyncio
import sys

from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner
from agents.mcp import MCPServerStreamableHttp
from openai import AsyncOpenAI


async def act(tools_url, model_url):
    async with (
        MCPServerStreamableHttp({"url": tools_url}, client_session_timeout_seconds=60) as tools,
        AsyncOpenAI(base_url=model_url, api_key="none") as api,
    ):
        agent = Agent("teller", model=OpenAIChatCompletionsModel("any", api), mcp_servers=[tools])
        result = await Runner.run(agent, "Go.", run_config=RunConfig(tracing_disabled=True))
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(act(*sys.argv[1:]))
