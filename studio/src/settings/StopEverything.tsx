import { OctagonX } from "lucide-react";
import { useState } from "react";
import { http, refresh } from "../api/client";
import { Confirm, counted, Opens, TextField, toast } from "../ui";
import { useHalt } from "./halt";

/** The admins' switch. While it is on, `HaltBanner` has the way back. */
export function StopEverything() {
  if (useHalt()?.is_halted) return null;
  return (
    <Opens variant="danger" icon={OctagonX} label="Stop everything">
      {(close) => <StopForm onClose={close} />}
    </Opens>
  );
}

function StopForm({ onClose }: { onClose: () => void }) {
  const [reason, setReason] = useState("");
  const stop = async () => {
    const { data } = await http.PUT("/halt", { body: { reason: reason.trim() } });
    toast(`Cancelled ${counted(data?.cancelled ?? 0, "run")}.`);
    await refresh("/halt");
  };
  return (
    <Confirm title="Stop everything?" verb="Stop everything" isDanger onConfirm={stop} onClose={onClose}>
      <p>
        Every run of every user in your tenant is cancelled. Until an admin resumes, no run or schedule starts, and no
        request can be answered. What a tool has already done is not undone.
      </p>
      <TextField
        label="Reason"
        help="Optional. Everyone in the tenant sees it."
        autoFocus
        maxLength={500}
        value={reason}
        onChange={setReason}
      />
    </Confirm>
  );
}
