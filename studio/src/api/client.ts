/** The server's routes, typed from its OpenAPI document. A refusal is thrown as an `ApiError`. */

import { QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import createHooks from "openapi-react-query";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

class ApiError extends Error {
  /** `status` is 0 if the server could not be reached. */
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]) =>
  error instanceof ApiError && statuses.includes(error.status);

/** Whether trying again may help. A body that breaks off throws a TypeError. */
export const mayPass = (error: unknown) =>
  error instanceof ApiError ? [0, 429].includes(error.status) || error.status >= 500 : error instanceof TypeError;

export const queries = new QueryClient({
  defaultOptions: {
    queries: {
      retry: (count, error) => count < 2 && hasStatus(error, 0, 429, 503),
    },
  },
});

/** The folder of the page, which is the server's root. */
export const ROOT = new URL(".", location.href).href.replace(/\/$/, "");
export const ME = ["me"];

let csrfToken = "";

export function setCsrfToken(token: string): void {
  csrfToken = token;
}

/** `fetch` with the login's CSRF token, for streams and files. Everything else goes through `http` or `api`. */
export async function send(request: Request): Promise<Response> {
  request.headers.set("X-CSRF-Token", csrfToken);
  const response = await fetch(request).catch((error: unknown) => {
    throw request.signal.aborted ? error : new ApiError(0, "The server cannot be reached. Check that it is running.");
  });
  if (response.ok) return response;
  if (response.status === 401 && !request.url.startsWith(`${ROOT}/auth/`)) {
    void queries.invalidateQueries({ queryKey: ME });
  }
  const detail: unknown = (await response.json().catch(() => null))?.detail;
  throw new ApiError(response.status, typeof detail === "string" ? detail : `The server answered ${response.status}.`);
}

/** Calls a route, as in `await http.GET("/flows/{flow_id}", { params })`. */
export const http = createClient<paths>({ baseUrl: ROOT, fetch: send });

/** The same as hooks, as in `api.useQuery("get", "/flows")`. */
export const api = createHooks(http);

/** Have what was read from these routes read again. */
export async function refresh(...routes: (keyof paths)[]): Promise<void> {
  const predicate = ({ queryKey }: { queryKey: readonly unknown[] }) => routes.includes(queryKey[1] as keyof paths);
  await queries.cancelQueries({ predicate }); // A first read that is under way would not be started again.
  await queries.invalidateQueries({ predicate });
}

/** What to tell a person of anything that was thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
