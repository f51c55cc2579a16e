import { SquarePen, Trash2 } from "lucide-react";
import { useState } from "react";
import { api } from "../api/client";
import { Confirm, dateTime, IconButton, Select } from "../ui";
import { erase } from "./conversation";
import { switchTo } from "./place";

type Listed = { thread_id: string; created_at: string; metadata: { title?: string } };

/** Switches between the user's conversations with an assistant, and begins and deletes them. */
export function Conversations({ assistantId, threadId }: { assistantId: string; threadId?: string }) {
  const [isDeleting, setDeleting] = useState(false);
  const body = { metadata: { playground: assistantId }, select: ["thread_id", "created_at", "metadata"], limit: 100 };
  const { data = [], error } = api.useQuery("post", "/threads/search", { body });
  const options = (data as Listed[]).map(({ thread_id, created_at, metadata }) => ({
    value: thread_id,
    label: metadata.title?.slice(0, 48) || dateTime(created_at),
  }));
  return (
    <div className="playground-bar row">
      <Select
        label="Conversation"
        hideLabel
        placeholder={error ? "Conversations could not be loaded" : "New conversation"}
        options={options}
        value={threadId ?? null}
        isDisabled={!options.length}
        onChange={(id) => switchTo(assistantId, id)}
      />
      <IconButton label="Start afresh" icon={SquarePen} isDisabled={!threadId} onPress={() => switchTo(assistantId)} />
      <IconButton
        label="Delete this conversation"
        icon={Trash2}
        isDisabled={!threadId}
        onPress={() => setDeleting(true)}
      />
      {isDeleting && threadId && (
        <Confirm
          title="Delete this conversation?"
          verb="Delete"
          isDanger
          onConfirm={() => erase(assistantId, threadId)}
          onClose={() => setDeleting(false)}
        >
          <p>Its messages and runs are erased for good. What its tools did is not undone.</p>
        </Confirm>
      )}
    </div>
  );
}
