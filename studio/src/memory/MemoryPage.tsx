import { useLocation, useParams } from "wouter";
import { Page, Tabs } from "../ui";
import { Knowledge } from "./Knowledge";
import { Memories } from "./Memories";
import "./memory.css";

const TABS = [
  { id: "memory", label: "Memory", content: <Memories /> },
  { id: "knowledge", label: "Knowledge", content: <Knowledge /> },
];

export default function MemoryPage() {
  const { tab } = useParams<{ tab?: string }>();
  const [, navigate] = useLocation();
  return (
    <Page
      title="Memory"
      about="What your agents keep between runs. An untrusted source taints each thread that reads it."
    >
      <Tabs label="What is kept" tabs={TABS} selected={tab} onSelect={(id) => navigate(`/memory/${id}`)} />
    </Page>
  );
}
