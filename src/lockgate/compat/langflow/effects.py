"""Langflow's nodes that reach the web, files, databases and other programs, as ours."""

from __future__ import annotations

import re
from typing import Any

from lockgate.compat.langflow import keys
from lockgate.compat.langflow.draft import Draft, Unmappable, base_name, chosen_name
from lockgate.compat.langflow.export import line_of, object_of, objects_in, text_of
from lockgate.flows.errors import InvalidFlow
from lockgate.flows.values import as_cell, parse_json
from lockgate.toolbox.web.searching import MAX_RESULTS

_FORMATS = {"txt": "text", "markdown": "markdown", "md": "markdown", "json": "json", "csv": "csv", "excel": "xlsx"}
_BASES = ("knowledge_base", "collection_name", "index_name", "table_name", "redis_index_name", "table")
_INGESTED = ("ingest_data", "vector_store_inputs", "inputs", "input_df")
_EMBEDDINGS = ("embedding", "embedding_model")


def addresses(value: Any) -> str:
    """One URL or a list of them, a line each. Langflow lets the scheme be left out."""
    urls = (url for each in (value if isinstance(value, list) else [value]) if (url := text_of(each).strip()))
    return "\n".join(url if "://" in url else f"https://{url}" for url in urls)


def url(draft: Draft) -> None:
    """Pages are read as text."""
    if "url" in draft.values:
        draft.values["url"] = addresses(draft.values["url"])
    if (form := line_of(draft.get("format"))) not in ("", "Text"):
        draft.say(f"It gives a page's text, where it gave {form}.")
    if isinstance(depth := draft.get("max_depth"), int) and depth > 1:
        draft.say(f"It reads the pages that it is given, where it followed links to a depth of {depth}.")
    if pairs(draft.original.fields.get("headers", {}).get("value")).keys() <= {"User-Agent"}:
        draft.skip("headers")


def api_request(draft: Draft) -> None:
    """A header that holds a key becomes a secret."""
    draft.skip("mode", "use_curl")
    _carry_headers(draft)
    if "key" in draft.values and (typed := draft.get("url_input", "urls")):  # A key goes to one host, in a tool too.
        draft.values["url"] = typed
    if "url" in draft.values:
        draft.values["url"], *more = addresses(draft.values["url"]).split("\n")
        if more:
            draft.say(f"It calls the first of its {len(more) + 1} URLs. Use a loop for the rest.")
    elif draft.original.fields.get("curl_input", draft.original.fields.get("curl", {})).get("value"):
        draft.say("Its cURL command was not carried over. Type in its URL.")
    for name in ("query", "body"):
        draft.values[name] = pairs(draft.values.get(name)) or None
    if draft.values.get("method", "GET") == "GET" and draft.values.pop("body"):
        draft.say("Its body was left out, since a GET has none.")


def _carry_headers(draft: Draft) -> None:
    draft.keyed.add("headers")
    headers = draft.values["headers"] = {}
    for name, value in pairs(draft.get("headers")).items():
        if not keys.is_secret(name) and keys.REMOVED not in as_cell(value):
            headers |= {name: as_cell(value)} if name.lower() != "user-agent" else {}
        elif "key" in draft.values:
            draft.say(f"Its header {line_of(name)} was taken out. A request here carries one key.")
        else:
            secret = draft.secret(re.sub(r"\W", "_", f"{draft.id}_KEY").upper())
            draft.values |= {"key": secret, "key_header": name}
            draft.say(f"The key in its header {line_of(name)} was taken out. Store it as the secret {secret}.")


def pairs(value: Any) -> dict[str, Any]:
    """An object that Langflow saved as itself, as JSON text or as a table with `key` and `value`."""
    if isinstance(value, str):
        try:
            value = parse_json(value)
        except InvalidFlow:
            return {}
    return object_of(value) or {row["key"]: row.get("value") for row in objects_in(value) if text_of(row.get("key"))}


def search(draft: Draft) -> None:
    """Any search of the web."""
    if isinstance(count := draft.values.get("max_results"), int) and count > MAX_RESULTS:
        draft.values["max_results"] = MAX_RESULTS
        draft.say(f"It gives {MAX_RESULTS} results, the most that a search does here.")


def web_search(draft: Draft) -> None:
    """Its modes for news and feeds have no counterpart."""
    draft.skip("max_content_length")
    search(draft)
    if (mode := draft.get("search_mode")) == "RSS" and not draft.original.is_tool:
        raise Unmappable("It reads an RSS feed, which no component here does.")
    if mode == "News":
        draft.say("It searches the web, where it searched the news.")


def other_search(draft: Draft) -> None:
    """A search service that Lockgate has no provider for."""
    search(draft)
    draft.say("It uses the default search provider, in place of its own service.")


def tavily(draft: Draft) -> None:
    """Its key is a secret."""
    search(draft)
    if (key := draft.secret("TAVILY_API_KEY", "api_key")) != "TAVILY_API_KEY":
        draft.values["key"] = key


def sql(draft: Draft) -> None:
    """A database's URL is a secret, since it holds a password or names a local file."""
    draft.values["database"] = draft.secret("DATABASE_URL", "database_url")
    draft.say("It only reads. Turn on `writes` if it is to change the database.")


def file(draft: Draft) -> None:
    """An export has no files in it, only where they were."""
    draft.skip("storage_location", "separator")
    stored = draft.get("path") or draft.original.fields.get("path", {}).get("file_path")
    paths = stored if isinstance(stored, list) else [stored]
    if names := [name for path in paths if (name := base_name(line_of(path)))]:
        draft.values["path"] = "\n".join(names)
        draft.say(f"An export holds no files. Upload {', '.join(names)}, or put it beside the flow's file.")
    elif not draft.has("path") and not draft.original.is_tool:
        draft.say("It names no file. Give it one.")


def save_file(draft: Draft) -> None:
    """It saves among the user's files, wherever it saved before."""
    if (place := chosen_name(draft.get("storage_location"))) not in ("", "Local"):
        draft.say(f"It saves among the user's files, where it saved to {place}.")
    draft.skip("aws_format", "gdrive_format", "input_type")
    draft.values["format"] = _FORMATS.get(draft.text("local_format", "file_format"))
    if "name" in draft.values:
        draft.values["name"] = base_name(text_of(draft.values["name"]))


def vector_store(draft: Draft) -> None:
    """Any vendor's store becomes a knowledge base. One that is both filled and searched becomes two nodes."""
    draft.say("It uses a knowledge base of Lockgate's, which starts empty. What the store held is not moved.")
    draft.skip_usual(search_type="Similarity", environment="prod")
    name = _slug(chosen_name(draft.get(*_BASES)))[:48]
    base = {"base": name} if name else {}
    draft.values |= base
    fills = draft.get("mode") == "Ingest" or any(name in draft.original.fed for name in _INGESTED)
    is_read = draft.original.used.keys() - {"dataframe_output"} or draft.is_fed("query")
    if not fills:
        return
    if is_read:
        ingest = draft.add("knowledge_ingest", "ingest", base)
        draft.join(f"{ingest}.text", f"{draft.id}.after")
        draft.say(f"It searches, and {ingest} fills the base first.")
    else:
        ingest, draft.type, draft.values, draft.inputs = draft.id, "knowledge_ingest", base, {}
    draft.inputs |= {name: [f"{ingest}.input"] for name in _INGESTED}
    draft.inputs |= {name: [*draft.inputs.get(name, ()), f"{ingest}.embeddings"] for name in _EMBEDDINGS}


def memory_base(draft: Draft) -> None:
    """Langflow fills a memory base from conversations by itself."""
    draft.skip("filter_by_session", "memory_base")
    draft.say("It recalls from the user's long-term memory, which a memory node that remembers has to fill.")


def mcp_tools(draft: Draft) -> None:
    """A flow names a server that the operator has approved, and never a command or an address."""
    draft.skip("mode", "use_cache", "verify_ssl")
    name = draft.values["server"] = _slug(chosen_name(draft.get("mcp_server")).lower())[:32] or "mcp"
    draft.say(f"Its server's command or address is not carried over. Have the operator approve a server {name!r}.")
    tools = objects_in(draft.get("tools_metadata"))
    if draft.original.is_tool:
        draft.values.pop("tool", None)
        if any(tool.get("status") is False for tool in tools):
            draft.values["only"] = [line_of(tool.get("name")) for tool in tools if tool.get("status") is not False]
            if not draft.values["only"]:
                raise Unmappable("All of its tools are switched off.")
    else:
        own = ("command", "env", "sse_url", "headers", "headers_input", "tool_execution_timeout")
        given = [name for name in draft.left if name not in own and not keys.is_secret(name)]
        draft.values["arguments"] = {name: draft.get(name) for name in given} or None


def python(draft: Draft) -> None:
    """The modules that it had without asking are imported."""
    if isinstance(code := draft.values.get("code"), str):
        modules = re.findall(r"[\w.]+", draft.text("global_imports"))[:50]
        draft.values["code"] = "".join(f"import {name}\n" for name in modules if f"{name}." in code) + code
    draft.say("Its Python runs in the sandbox, with no network and few modules.")


def sub_flow(draft: Draft) -> None:
    """Its fields are named for the other flow's nodes, as in `ChatInput-x1~input_value`."""
    draft.skip("flow_id_selected", "cache_flow")
    draft.values["flow"] = base_name(line_of(draft.values.get("flow"))) or None
    for name in draft.original.fields:
        if re.fullmatch(r"ChatInput-\w+[~|]input_value", name):
            draft.carry(name, "input")
    draft.say("Import the flow that it runs too, and check that `flow` names it.")


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "-", name).strip("_-")
