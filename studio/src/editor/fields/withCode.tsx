import type { ReactNode } from "react";

/** One of the server's sentences, with what it has in backticks set as code. */
export function withCode(message: string): ReactNode[] {
  return [...message.matchAll(/`([^`]+)`|[^`]+|`/g)].map(({ 0: text, 1: code, index }) =>
    code ? <code key={index}>{code}</code> : text,
  );
}
