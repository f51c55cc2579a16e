/** Lists that the server gives a page at a time, by the header X-Pagination-Next. */

import { useInfiniteQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { messageOf } from "../api/client";
import type { paths } from "../api/schema";
import { Button, Loaded, Notice } from ".";

export const PAGE_SIZE = 100;

/** So that a filter which matches nothing does not read through a whole journal unasked. */
const REQUESTS_AT_A_TIME = 10;

/** Asks for the page that follows `after`, or for the first. */
type Read<T> = (after?: string, signal?: AbortSignal) => Promise<{ data?: T[]; response: Response }>;

/** A page can be short or empty and still have a next, so this reads on until there is enough to show. */
async function readEnough<T>(read: Read<T>, after: string | undefined, signal: AbortSignal) {
  const rows: T[] = [];
  let next = after;
  for (let count = 0; count < REQUESTS_AT_A_TIME && rows.length < PAGE_SIZE; count++) {
    const { data = [], response } = await read(next, signal);
    rows.push(...data);
    next = response.headers.get("X-Pagination-Next") ?? undefined;
    if (next === undefined) break;
  }
  return { rows, next };
}

/** `refresh(route)` reads it again, and other `filters` start it anew. */
export function usePages<T>(route: keyof paths, filters: object, read: Read<T>) {
  return useInfiniteQuery({
    queryKey: ["pages", route, filters],
    queryFn: ({ pageParam, signal }) => readEnough(read, pageParam, signal),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: ({ next }) => next,
    select: ({ pages }) => pages.flatMap(({ rows }) => rows),
  });
}

type PagedProps<T> = {
  query: ReturnType<typeof usePages<T>>;
  what: string;
  empty: ReactNode;
  children: (rows: T[]) => ReactNode;
};

export function Paged<T>({ query, what, empty, children }: PagedProps<T>) {
  return (
    <Loaded query={query} what={what}>
      {(rows) => (
        <>
          {rows.length > 0 ? children(rows) : !query.hasNextPage && empty}
          {query.error && <Notice tone="danger">{messageOf(query.error)}</Notice>}
          {query.hasNextPage && (
            <div className="row wrap">
              <Button isPending={query.isFetchingNextPage} onPress={() => query.fetchNextPage()}>
                {rows.length > 0 ? "Show more" : "Look further"}
              </Button>
              <span className="muted" role="status">
                {rows.length > 0
                  ? `These are the first ${rows.length}.`
                  : "Nothing so far, but there is more to search."}
              </span>
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}
