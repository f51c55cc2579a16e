import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { messageOf } from "../../api/client";
import { Button, toast } from "../../ui";
import { useEditor } from "../store";
import { restoreVersion, shownVersions } from "./history";

/** While the canvas shows an earlier version, this adds the ways back from it to the banner in `children`. */
export function ShownVersion({ children }: { children: ReactNode }) {
  const version = useEditor(({ preview }) => preview && shownVersions.get(preview));
  const canEdit = useEditor((state) => state.canEdit);
  const restore = useMutation({ mutationFn: restoreVersion, onError: (error) => toast(messageOf(error), true) });
  if (!version) return children;
  return (
    <div className="toolbar-shown">
      {children}
      <div className="row wrap">
        {canEdit && (
          <Button small isPending={restore.isPending} onPress={() => restore.mutate(version)}>
            Restore it
          </Button>
        )}
        <Button small autoFocus onPress={() => useEditor.setState({ preview: null })}>
          Back to the current version
        </Button>
      </div>
    </div>
  );
}
