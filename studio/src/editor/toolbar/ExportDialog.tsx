import { useQuery } from "@tanstack/react-query";
import { Copy, Download } from "lucide-react";
import { useState } from "react";
import { http } from "../../api/client";
import { Button, copyText, Dialog, download, Exact, Loaded, Notice, Tabs } from "../../ui";
import { useEditor } from "../store";

const FORMATS = {
  json: { label: "JSON", suffix: "json", about: "The flow's file, to import elsewhere or keep in Git." },
  python: { label: "Python", suffix: "py", about: "A module that does the same, for you to go on editing." },
};
type Format = keyof typeof FORMATS;

export function ExportDialog({ onClose }: { onClose: () => void }) {
  const { flow_id, version, name } = useEditor((state) => state.stored);
  const isBehind = useEditor((state) => state.saving === "conflict" || state.saveError !== "");
  const [format, setFormat] = useState<Format>("json");
  const params = { path: { flow_id }, query: { format, version } };
  const query = useQuery({
    queryKey: ["export", params],
    queryFn: async () => (await http.GET("/flows/{flow_id}/export", { params, parseAs: "text" })).data,
    gcTime: 0,
  });
  const text = query.data ?? "";
  const footer = (
    <>
      <Button icon={Copy} isDisabled={!text} onPress={() => copyText(text)}>
        Copy
      </Button>
      <Button
        variant="primary"
        icon={Download}
        isDisabled={!text}
        onPress={() => download(`${name}.${FORMATS[format].suffix}`, new Blob([text]))}
      >
        Download
      </Button>
    </>
  );
  const content = (
    <>
      <p className="muted">{FORMATS[format].about} It names secrets, and holds none.</p>
      <Loaded query={query} what="the export">
        {(source) => <Exact value={source} />}
      </Loaded>
    </>
  );
  const tabs = Object.entries(FORMATS).map(([id, { label }]) => ({ id, label, content }));
  return (
    <Dialog title="Export" wide footer={footer} onClose={onClose}>
      {isBehind && <Notice tone="warning">This is version {version}, without the changes that are not saved.</Notice>}
      <div className="toolbar-code">
        <Tabs label="Format" tabs={tabs} selected={format} onSelect={(id) => setFormat(id as Format)} />
      </div>
    </Dialog>
  );
}
