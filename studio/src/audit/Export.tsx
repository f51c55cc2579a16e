import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { http, messageOf } from "../api/client";
import { Button, download, Menu, toast } from "../ui";
import type { Query } from "./filters";

const FORMATS = [
  { format: "jsonl", name: "JSON Lines" },
  { format: "csv", name: "CSV" },
] as const;

/** Saves all that passes the filters, however little of it is shown yet. */
export function Export({ query, inThreads }: { query: Query; inThreads?: boolean }) {
  const save = useMutation({
    mutationFn: async (format: "jsonl" | "csv") => {
      const params = { query: { ...query, format, kind: inThreads ? undefined : ["noted"] } };
      const { data } = await http.GET("/audit/export", { params, parseAs: "blob" });
      download(`${inThreads ? "audit" : "audit-notes"}.${format}`, data ?? new Blob());
    },
    onError: (error) => toast(messageOf(error), true),
  });
  // The server exports both tabs as one trail, so a filter that does not tell them apart takes in the other.
  const isMixed = !(query.user || query.thread_id || query.event || query.tool);
  const choices = FORMATS.map(({ format, name }) => ({
    label: isMixed ? `${name}, with the notes ${inThreads ? "outside" : "in"} threads` : name,
    onAction: () => save.mutate(format),
  }));
  return (
    <Menu choices={choices}>
      <Button icon={Download} isPending={save.isPending}>
        Export
      </Button>
    </Menu>
  );
}
