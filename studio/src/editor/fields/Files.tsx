/** A file node's uploads. The flow holds their ids, one on each line. */

import { useMutation } from "@tanstack/react-query";
import { FileText, Upload, X } from "lucide-react";
import { useLayoutEffect, useRef } from "react";
import { api, messageOf, refresh } from "../../api/client";
import { upload } from "../../api/files";
import { useMe } from "../../shell/session";
import { asText, IconButton, visible } from "../../ui";
import type { Control } from "./control";
import { Picker } from "./Picker";
import { SHARED } from "./sources";

const size = new Intl.NumberFormat("en", { notation: "compact", style: "unit", unit: "byte", unitDisplay: "narrow" });

export function Files(control: Control) {
  const { field, isDisabled, onChange } = control;
  const canUpload = useMe().can("run");
  const chooser = useRef<HTMLInputElement>(null);
  const files = api.useQuery("get", "/files", { params: { query: { limit: 1000 } } }, SHARED);
  const ids = [
    ...new Set(
      asText(control.value)
        .split("\n")
        .map((id) => id.trim())
        .filter(Boolean),
    ),
  ];

  // The list can be edited while an upload is under way.
  const latest = useRef(ids);
  useLayoutEffect(() => {
    latest.current = ids;
  });
  const add = (id: string) => {
    latest.current = [...latest.current, id];
    onChange(latest.current.join("\n"));
  };
  const uploading = useMutation({
    mutationFn: async (chosen: File[]) => {
      for (const file of chosen) {
        const { file_id } = await upload(file);
        await refresh("/files");
        add(file_id);
      }
    },
  });

  return (
    <>
      {ids.map((id) => {
        const file = files.data?.find(({ file_id }) => file_id === id);
        const name = visible(file?.name ?? id);
        return (
          <div key={id} className="fields-file row">
            <FileText aria-hidden size={14} className="muted" />
            <span className="clip grow">{name}</span>
            {files.data && <span className="muted small">{file ? size.format(file.bytes) : "not yours"}</span>}
            {!isDisabled && (
              <IconButton
                label={`Remove ${name}`}
                icon={X}
                onPress={() => onChange(ids.filter((each) => each !== id).join("\n"))}
              />
            )}
          </div>
        );
      })}
      <Picker
        control={{ ...control, isDisabled: isDisabled || uploading.isPending }}
        shown={uploading.isPending ? "Uploading…" : "Add a file…"}
        isEmpty
        source={files}
        search="Find one of your files"
        options={(files.data ?? [])
          .filter(({ file_id }) => !ids.includes(file_id))
          .map(({ file_id, name, bytes }) => ({
            label: visible(name),
            note: size.format(bytes),
            icon: FileText,
            onAction: () => add(file_id),
          }))}
        more={() => [canUpload && { label: "Upload…", icon: Upload, onAction: () => chooser.current?.click() }]}
      />
      <input
        ref={chooser}
        type="file"
        hidden
        multiple
        aria-label={`Upload to ${field.title}`}
        onChange={({ target }) => {
          uploading.mutate([...(target.files ?? [])]);
          target.value = "";
        }}
      />
      {uploading.error && (
        <p className="field-error" role="alert">
          {messageOf(uploading.error)}
        </p>
      )}
      {ids.length > 0 && !control.inline && <p className="muted small">Whoever may run this flow can read these.</p>}
    </>
  );
}
