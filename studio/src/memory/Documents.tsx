import { FileText, Trash2 } from "lucide-react";
import { useState } from "react";
import { http, refresh, type Schemas } from "../api/client";
import { useMe } from "../shell/session";
import { type Column, Confirm, counted, Empty, IconButton, Table, toast, visible, When } from "../ui";
import { PAGE_SIZE, Paged, usePages } from "../ui/paging";
import { AddDocuments } from "./AddDocuments";
import { Labels } from "./Labels";
import { Purge } from "./Purge";

type Document = Schemas["BaseDocument"];

const COLUMNS: Column<Document>[] = [
  {
    title: "Document",
    cell: ({ name, source }) => (
      <>
        <div className="memory-document">{visible(name)}</div>
        {source !== name && <div className="muted small">{visible(source)}</div>}
      </>
    ),
  },
  { title: "Labels", cell: (document) => <Labels sources={document} /> },
  { title: "Size", isNumber: true, cell: ({ chunks }) => counted(chunks, "chunk") },
  { title: "Updated", isNumber: true, cell: ({ updated }) => <When time={updated} /> },
];

export function Documents({ base }: { base: Schemas["Base"] }) {
  const [removing, setRemoving] = useState<Document>();
  const mayChange = useMe().can("run");
  const name = visible(base.name);
  const params = { path: { base: base.name }, query: { shared: base.shared } };
  const documents = usePages("/knowledge/{base}", params, (after = "0", signal) => {
    const query = { ...params.query, offset: Number(after), limit: PAGE_SIZE };
    return http.GET("/knowledge/{base}", { params: { ...params, query }, signal });
  });
  const remove = async ({ source }: Document) => {
    await http.POST("/knowledge/{base}/remove", { params, body: { sources: [source] } });
    await refresh("/knowledge", "/knowledge/{base}");
  };
  const purge = async () => {
    await http.DELETE("/knowledge/{base}", { params });
    await refresh("/knowledge");
    toast(`Purged ${name}.`);
  };
  const removal: Column<Document> = {
    title: "Remove",
    hideTitle: true,
    cell: (one) => <IconButton label={`Remove ${visible(one.name)}`} icon={Trash2} onPress={() => setRemoving(one)} />,
  };
  return (
    <section className="stack memory-documents">
      <div className="row wrap">
        <div className="page-title">
          <h2>{name}</h2>
          <p className="muted small">
            {base.shared ? "Everyone in your tenant searches it" : "Only your runs search it"}, by keywords
            {base.embedder ? ` and by meaning, with ${visible(base.embedder)}.` : "."}
          </p>
        </div>
        <AddDocuments base={base} />
        {mayChange && (
          <Purge label="Purge this base" title={`Purge ${name}?`} onPurge={purge}>
            The base and its {counted(base.documents, "document")} are destroyed with their keys
            {base.shared && ", for everyone in your tenant"}.
          </Purge>
        )}
      </div>
      <Paged query={documents} what="its documents" empty={<NoDocuments />}>
        {(rows) => (
          <Table
            label={`Documents of ${name}`}
            columns={mayChange ? [...COLUMNS, removal] : COLUMNS}
            rows={rows}
            keyOf={({ source }) => source}
          />
        )}
      </Paged>
      {removing && (
        <Confirm
          title={`Remove ${visible(removing.name)}?`}
          verb="Remove"
          isDanger
          onConfirm={() => remove(removing)}
          onClose={() => setRemoving(undefined)}
        >
          <p>Searches of {name} no longer find it. The threads that have read it still hold those passages.</p>
        </Confirm>
      )}
    </section>
  );
}

function NoDocuments() {
  return (
    <Empty title="It has no documents" icon={FileText}>
      Add some, or purge it.
    </Empty>
  );
}
