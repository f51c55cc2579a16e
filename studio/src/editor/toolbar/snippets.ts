/** Programs that call a flow. Whatever comes from the flow is quoted, since another user may have written it. */

import { ROOT, type Schemas } from "../../api/client";
import { asText } from "../../ui";
import type { Flow } from "../flow";

/** A body has only strings and objects, so its JSON is Python and JavaScript too. */
type Body = { [name: string]: string | Body };
type Call = { url: string; body: Body; hasAnswer: boolean };

/** The text inputs that a caller can set, with what is typed into each. */
export function tweaksOf({ nodes, edges }: Flow): Body {
  const free = nodes.filter(({ id, type }) => type === "text_input" && !edges.some(({ to }) => to === `${id}.text`));
  return Object.fromEntries(free.map(({ id, values }) => [id, { text: asText(values?.text) }]));
}

export function callOf(stored: Schemas["FlowSummary"], flow: Flow, withTweaks: boolean): Call {
  const has = (type: string) => flow.nodes.some((node) => node.type === type);
  const name = encodeURIComponent(stored.endpoint_name ?? stored.flow_id);
  if (has("webhook") && !has("chat_input")) {
    return { url: `${ROOT}/api/v1/webhook/${name}`, body: { text: "Hello" }, hasAnswer: false };
  }
  const body = {
    ...(has("chat_input") && { input_value: "Hello" }),
    ...(!has("chat_output") && { output_type: "text" }),
    ...(withTweaks && { tweaks: tweaksOf(flow) }),
  };
  return { url: `${ROOT}/api/v1/run/${name}`, body, hasAnswer: has("chat_output") || has("text_output") };
}

/** Only ASCII, so that nothing hidden is pasted into a terminal or a program. */
function json(value: string | Body, indent = 0, margin = ""): string {
  return JSON.stringify(value, null, indent)
    .replace(/[\u007f-\uffff]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .replaceAll("\n", `\n${margin}`);
}

/** Shells differ in how they escape a quote, so JSON and addresses each spell it in their own way. */
const shell = (text: string, quote: string) => `'${text.replaceAll("'", quote)}'`;

export const SNIPPETS: Record<string, (call: Call) => string> = {
  curl: ({ url, body }) => `curl ${shell(url, "%27")} \\
  -H "X-Api-Key: $LOCKGATE_API_KEY" \\
  -H 'Content-Type: application/json' \\
  -d ${shell(json(body), "\\u0027")}`,

  Python: ({ url, body, hasAnswer }) => `import os

import requests

response = requests.post(
    ${json(url)},
    headers={"X-Api-Key": os.environ["LOCKGATE_API_KEY"]},
    json=${json(body, 4, "    ")},
)
response.raise_for_status()
print(response.json()${hasAnswer ? '["outputs"][0]["outputs"][0]["results"]["message"]["text"]' : ""})`,

  JavaScript: ({ url, body, hasAnswer }) => `const response = await fetch(${json(url)}, {
  method: "POST",
  headers: { "X-Api-Key": process.env.LOCKGATE_API_KEY, "Content-Type": "application/json" },
  body: JSON.stringify(${json(body, 2, "  ")}),
});
const reply = await response.json();
if (!response.ok) throw new Error(reply.detail);
console.log(reply${hasAnswer ? ".outputs[0].outputs[0].results.message.text" : ""});`,
};
