"use client";

import { Check, Copy } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { Button } from "./button.tsx";

const FEEDBACK_MS = 2000;

export function CopyButton({ text }: { text: string }): ReactNode {
  const [result, setResult] = useState<"Copied" | "Copy it by hand" | null>(null);

  useEffect(() => {
    if (result !== "Copied") return;
    const timer = setTimeout(() => setResult(null), FEEDBACK_MS);
    return () => clearTimeout(timer);
  }, [result]);

  async function copyText(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setResult("Copied");
    } catch {
      // Browsers offer the clipboard only over HTTPS and on localhost.
      setResult("Copy it by hand");
    }
  }

  return (
    <Button size="small" onClick={copyText}>
      {result === "Copied" ? <Check className="text-good" /> : <Copy />}
      <span aria-live="polite">{result ?? "Copy"}</span>
    </Button>
  );
}
