import { ChevronLeft, ChevronRight } from "lucide-react";
import { Button } from "../ui";

type Props = { page: number; hasMore: boolean; onChange: (page: number) => void };

/** Pages count from 0, which has the newest. */
export function Pager({ page, hasMore, onChange }: Props) {
  if (page === 0 && !hasMore) return null;
  return (
    <nav className="runs-pager row" aria-label="Pages">
      <Button icon={ChevronLeft} isDisabled={page === 0} onPress={() => onChange(page - 1)}>
        Newer
      </Button>
      <span className="muted">Page {page + 1}</span>
      <Button icon={ChevronRight} isDisabled={!hasMore} onPress={() => onChange(page + 1)}>
        Older
      </Button>
    </nav>
  );
}

export const hasMore = (response: Response) => response.headers.has("X-Pagination-Next");
