"""Print TypeScript's types for what the API answers, so that the console is checked against it."""

import json
import re

from stream_app.api.app import create_app
from stream_app.settings import Settings

_SIMPLE = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean"}


def name_of(reference):
    return re.sub(r"\W", "_", reference.rpartition("/")[2].removesuffix("-Output"))


def type_of(schema):
    if "$ref" in schema:
        return name_of(schema["$ref"])
    if "enum" in schema or "const" in schema:
        return " | ".join(map(json.dumps, schema.get("enum") or [schema["const"]]))
    if "properties" in schema:
        fields = (f"{name}: {type_of(field)}" for name, field in schema["properties"].items())
        return f"{{ {'; '.join(fields)} }}"
    if "anyOf" in schema:
        return " | ".join(map(type_of, schema["anyOf"]))
    if schema.get("type") == "array":
        return f"({type_of(schema.get('items') or schema['prefixItems'][0])})[]"
    if schema.get("type") == "object":
        values = schema.get("additionalProperties")
        return f"Record<string, {type_of(values) if isinstance(values, dict) else 'any'}>"
    return "null" if schema.get("type") == "null" else _SIMPLE.get(schema.get("type"), "any")


if __name__ == "__main__":
    document = create_app(Settings(), print).openapi()
    for name, schema in document["components"]["schemas"].items():
        print(f"export type {name_of(name)} = {type_of(schema)};")
    print("export interface Routes {")
    for path, methods in document["paths"].items():
        responses = (methods.get("get") or methods["post"])["responses"]
        answer = (responses.get("200") or responses["202"])["content"].get("application/json", {})
        print(f"  {json.dumps(path.removeprefix('/v1/'))}: {type_of(answer.get('schema', {}))};")
    print("}")
