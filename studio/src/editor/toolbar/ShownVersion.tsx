import { useMutation } from "@tanstack/react-query";
import { messageOf } from "../../api/client";
import { Button, Notice, toast } from "../../ui";
import { useEditor } from "../store";
import { restoreVersion, shownVersions } from "./history";

/** While the canvas shows an earlier version, this leads back from it. */
export function ShownVersion() {
  const version = useEditor(({ preview }) => preview && shownVersions.get(preview));
  const canEdit = useEditor((state) => state.canEdit);
  const restore = useMutation({ mutationFn: restoreVersion, onError: (error) => toast(messageOf(error), true) });
  if (!version) return null;
  const actions = (
    <>
      {canEdit && (
        <Button small isPending={restore.isPending} onPress={() => restore.mutate(version)}>
          Restore it
        </Button>
      )}
      <Button small autoFocus onPress={() => useEditor.setState({ preview: null })}>
        Back to the current version
      </Button>
    </>
  );
  return <Notice action={actions}>You are looking at an earlier version, which cannot be edited.</Notice>;
}
