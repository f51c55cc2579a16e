import { useState } from "react";
import { Button } from "react-aria-components";
import { asText, Badge, type Column, dateTime, GraphName, Table, visible } from "../ui";
import { DeedDialog } from "./DeedDialog";
import { type Deed, gistOf, partsOf } from "./deeds";
import { Happening } from "./Happening";

function Actor({ actor }: { actor: string }) {
  const { name, kind } = partsOf(actor);
  return (
    <div className="row audit-name">
      <span className="clip">{kind ? <GraphName name={name} /> : visible(name || "—")}</span>
      {kind && <Badge>{kind}</Badge>}
    </div>
  );
}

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
  cell: ({ owner, facts }) => <div className="clip audit-name">{visible(owner ?? asText(facts.user ?? "—"))}</div>,
};
const THREAD: Column<Deed> = {
  title: "Thread",
  cell: ({ thread }) => <div className="clip audit-name audit-thread">{visible(thread ?? "—")}</div>,
};
const ACTOR: Column<Deed> = { title: "Who acted", cell: ({ actor }) => <Actor actor={actor} /> };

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
