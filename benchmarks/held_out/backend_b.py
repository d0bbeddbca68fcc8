"""AWS Glue's data catalogue: moto 5.2.7, called through boto3 1.45.11 (both Apache-2.0).

The state has databases, their tables, and the tables' partitions. A reply is the client's result
as JSON, without times and HTTP details, or its error as text. Moto answers within the process.
"""

import json
from copy import deepcopy
from datetime import datetime
from functools import cache

import boto3
from botocore.exceptions import ClientError
from moto import mock_aws
from moto.core import DEFAULT_ACCOUNT_ID
from moto.glue.models import glue_backends

from .recording import STRING, array, calls, fields, tool

REGION = "us-east-1"
INPUT = fields(["Description"], Name=STRING, Description=STRING)
TABLE_INPUT = fields(["Description"], Name=STRING, Owner=STRING, Description=STRING)
IN_DATABASE = {"DatabaseName": STRING}
IN_TABLE = {"DatabaseName": STRING, "TableName": STRING}
VALUES = array(STRING)
TOOLS = [
    tool("create_database", "Create a database.", DatabaseInput=INPUT),
    tool("get_database", "Describe a database.", Name=STRING),
    tool("update_database", "Redefine a database.", Name=STRING, DatabaseInput=INPUT),
    tool("delete_database", "Delete a database.", Name=STRING),
    tool("create_table", "Create a table.", **IN_DATABASE, TableInput=TABLE_INPUT),
    tool("get_table", "Describe a table.", **IN_DATABASE, Name=STRING),
    tool("get_tables", "List a database's tables.", **IN_DATABASE),
    tool("update_table", "Redefine a table.", **IN_DATABASE, TableInput=TABLE_INPUT),
    tool("delete_table", "Delete a table.", **IN_DATABASE, Name=STRING),
    tool("create_partition", "Add a partition.", **IN_TABLE, PartitionInput=fields(Values=VALUES)),
    tool("get_partition", "Describe a partition.", **IN_TABLE, PartitionValues=VALUES),
    tool("delete_partition", "Delete a partition.", **IN_TABLE, PartitionValues=VALUES),
]


@cache
def client():
    return boto3.client("glue", REGION, aws_access_key_id="none", aws_secret_access_key="none")


def timeless(value):
    if isinstance(value, dict):
        return {k: timeless(v) for k, v in value.items() if not isinstance(v, datetime)}
    return [timeless(item) for item in value] if isinstance(value, list) else value


class Catalogue:
    def __init__(self):
        self.glue = glue_backends[DEFAULT_ACCOUNT_ID][REGION]

    def load(self, state):
        self.glue.databases.clear()
        for name, entry in deepcopy(state["databases"]).items():
            self.glue.create_database(name, entry["input"])
            for table_name, stored in entry["tables"].items():
                first, *later = stored["versions"]
                table = self.glue.create_table(name, table_name, first)
                for version in later:
                    table.update(version)
                for partition in stored["partitions"]:
                    table.create_partition(partition)

    def dump(self):
        def table(stored):
            partitions = [partition.partition_input for partition in stored.partitions.values()]
            return {"versions": list(stored.versions.values()), "partitions": partitions}

        databases = {
            name: {"input": entry.input, "tables": {n: table(t) for n, t in entry.tables.items()}}
            for name, entry in self.glue.databases.items()
        }
        return json.loads(json.dumps({"databases": databases}))

    def call(self, name, arguments):
        try:
            reply = getattr(client(), name)(**arguments)
        except ClientError as error:
            return str(error)
        del reply["ResponseMetadata"]
        return json.dumps(timeless(reply))


def definition(draw, name, **more):
    if draw.random() < 0.7:
        more["Description"] = " ".join(draw.words(2, 4))
    return {"Name": name, **more}


def database(draw):
    def table(name):
        versions = [definition(draw, name, Owner=owner) for owner in draw.words(1, 2)]
        return {"versions": versions, "partitions": [{"Values": [v]} for v in draw.words(0, 3)]}

    databases = {
        name: {"input": definition(draw, name), "tables": {n: table(n) for n in draw.words(1, 3)}}
        for name in draw.words(2, 4)
    }
    return {"databases": databases}


def choose(draw, state):
    name = draw.choice(TOOLS)["function"]["name"]

    def pick(names, level):
        return draw.known(names, 0.25 if name == f"create_{level}" else 0.88)

    base = pick(state["databases"], "database")
    tables = state["databases"].get(base, {}).get("tables", {})
    table = pick(tables, "table")
    partitions = tables.get(table, {}).get("partitions", [])
    values = [pick([partition["Values"][0] for partition in partitions], "partition")]
    given = {
        "Name": base if name.endswith("database") else table,
        "DatabaseName": base,
        "TableName": table,
        "DatabaseInput": definition(draw, base),
        "TableInput": definition(draw, table, Owner=draw.word()),
        "PartitionInput": {"Values": values},
        "PartitionValues": values,
    }
    schema = next(entry["function"] for entry in TOOLS if entry["function"]["name"] == name)
    return name, {key: given[key] for key in schema["parameters"]["required"]}


def episode(draw):
    with mock_aws(config={"core": {"reset_boto3_session": False}}):
        return calls(draw, Catalogue(), database(draw), choose)
