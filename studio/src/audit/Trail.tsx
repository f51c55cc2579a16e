import { RefreshCw, ScrollText, SearchX } from "lucide-react";
import { useEffect, useState } from "react";
import { http } from "../api/client";
import { Empty, IconButton, LinkButton } from "../ui";
import { PAGE_SIZE, Paged, usePages } from "../ui/paging";
import { DeedTable } from "./DeedTable";
import { Export } from "./Export";
import { FilterBar } from "./FilterBar";
import { type Filters, isNarrowed, KINDS_IN_THREADS, KINDS_OF_NOTES, queryOf, UNFILTERED } from "./filters";

const TYPING_MS = 250;

/** The filters once the typing has paused, since a search may read many threads. */
function useSettled(filters: Filters): Filters {
  const [settled, setSettled] = useState(filters);
  useEffect(() => {
    const timer = setTimeout(setSettled, TYPING_MS, filters);
    return () => clearTimeout(timer);
  }, [filters]);
  return settled;
}

/** What happened in the tenant's threads, or else the notes of what happened outside them. */
export function Trail({ inThreads }: { inThreads?: boolean }) {
  const kinds = inThreads ? KINDS_IN_THREADS : KINDS_OF_NOTES;
  const [filters, setFilters] = useState(UNFILTERED);
  const query = queryOf(useSettled(filters), kinds);
  const deeds = usePages(inThreads ? "/audit" : "/audit/notes", query, (after, signal) => {
    const asked = { ...query, limit: PAGE_SIZE };
    return inThreads
      ? http.GET("/audit", { params: { query: { ...asked, after } }, signal })
      : http.GET("/audit/notes", { params: { query: { ...asked, after: Number(after ?? 0) } }, signal });
  });
  return (
    <>
      <FilterBar filters={filters} onChange={setFilters} kinds={kinds} inThreads={inThreads}>
        <IconButton label="Refresh" icon={RefreshCw} onPress={() => deeds.refetch()} />
        <Export query={queryOf(filters, kinds)} inThreads={inThreads} />
      </FilterBar>
      <Paged query={deeds} what="the trail" empty={isNarrowed(filters) ? <NoMatch /> : <NothingYet />}>
        {(rows) => <DeedTable label={inThreads ? "Trail" : "Notes"} deeds={rows} inThreads={inThreads} />}
      </Paged>
    </>
  );
}

function NoMatch() {
  return (
    <Empty title="Nothing matches" icon={SearchX}>
      Widen the dates or clear a filter. Ids and names must be whole.
    </Empty>
  );
}

function NothingYet() {
  return (
    <Empty title="Nothing has happened yet" icon={ScrollText} action={<LinkButton href="/">Open a flow</LinkButton>}>
      Each run, call and approval in this tenant is recorded here.
    </Empty>
  );
}
