import { Library } from "lucide-react";
import { useState } from "react";
import { ToggleButton, ToggleButtonGroup } from "react-aria-components";
import { http, type Schemas } from "../api/client";
import { useMe } from "../shell/session";
import { Badge, counted, Empty, visible } from "../ui";
import { PAGE_SIZE, Paged, usePages } from "../ui/paging";
import { AddDocuments } from "./AddDocuments";
import { Documents } from "./Documents";

/** A user's base and a shared one can have the same name. */
const idOf = ({ name, shared }: Schemas["Base"]) => `${shared} ${name}`;

export function Knowledge() {
  const [chosen, setChosen] = useState<string>();
  const bases = usePages("/knowledge", {}, (after = "0", signal) =>
    http.GET("/knowledge", { params: { query: { offset: Number(after), limit: PAGE_SIZE } }, signal }),
  );
  const open = bases.data?.find((base) => idOf(base) === chosen) ?? bases.data?.[0];
  return (
    <>
      <Paged query={bases} what="your knowledge bases" empty={<NothingYet />}>
        {(rows) => (
          <ToggleButtonGroup
            className="memory-bases"
            aria-label="Knowledge bases"
            disallowEmptySelection
            selectedKeys={open ? [idOf(open)] : []}
            onSelectionChange={([id]) => setChosen(String(id))}
          >
            {rows.map((base) => (
              <ToggleButton key={idOf(base)} id={idOf(base)} className="card memory-base">
                <span className="row">
                  <strong className="grow clip">{visible(base.name)}</strong>
                  <Badge>{base.shared ? "Shared" : "Yours"}</Badge>
                </span>
                <span className="muted small">
                  {counted(base.documents, "document")} · {counted(base.chunks, "chunk")}
                </span>
              </ToggleButton>
            ))}
          </ToggleButtonGroup>
        )}
      </Paged>
      {open && <Documents key={idOf(open)} base={open} />}
      {!useMe().can("admin") && open && (
        <p className="muted small">
          Only admins see the bases that your tenant shares. Your flows can still search them.
        </p>
      )}
    </>
  );
}

function NothingYet() {
  const { user, tenant } = useMe();
  return (
    <Empty title="No knowledge base yet" icon={Library} action={<AddDocuments />}>
      A flow with a Knowledge ingest node fills one. For a whole folder, run this on the server:{" "}
      <code>
        lockgate knowledge ingest NAME FOLDER --user {user} --tenant {tenant}
      </code>
    </Empty>
  );
}
