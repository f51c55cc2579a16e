import { useState } from "react";
import { Button } from "react-aria-components";
import { type Column, dateTime, Table, visible } from "../ui";
import { DeedDialog } from "./DeedDialog";
import { type Deed, gistOf, whoIs } from "./deeds";
import { Happening } from "./Happening";

const clipped = (text: string, className = "") => (
  <div className={`clip audit-name ${className}`} title={text}>
    {text}
  </div>
);

const TIME: Column<Deed> = {
  title: "Time",
  cell: ({ time }) => (
    <time className="audit-time muted small" dateTime={time}>
      {dateTime(time)}
    </time>
  ),
};
const USER: Column<Deed> = {
  title: "User",
  cell: ({ owner, facts }) => clipped(visible(owner ?? String(facts.user ?? "—"))),
};
const THREAD: Column<Deed> = { title: "Thread", cell: ({ thread }) => clipped(visible(thread ?? "—"), "audit-thread") };
const ACTOR: Column<Deed> = { title: "Who acted", cell: ({ actor }) => clipped(whoIs(actor) || "—") };

type Props = { label: string; deeds: Deed[]; inThreads?: boolean };

export function DeedTable({ label, deeds, inThreads }: Props) {
  const [opened, setOpened] = useState<Deed>();
  const what: Column<Deed> = {
    title: "What happened",
    cell: (deed) => (
      <>
        <Button className="audit-open" onPress={() => setOpened(deed)}>
          <Happening deed={deed} />
        </Button>
        <div className="clip muted small audit-gist">{gistOf(deed)}</div>
      </>
    ),
  };
  const columns = [TIME, USER, ...(inThreads ? [THREAD] : []), ACTOR, what];
  return (
    <div className="audit-table">
      <Table label={label} columns={columns} rows={deeds} keyOf={(_, index) => String(index)} />
      {opened && <DeedDialog deed={opened} onClose={() => setOpened(undefined)} />}
    </div>
  );
}
