import { type PanelProps, renderMarkdown } from '@grafana/data';
import { TableNG } from '@grafana/ui/unstable';
import type { ComponentProps } from 'react';
import { NoData } from './NoData';

type Options = Pick<ComponentProps<typeof TableNG>, 'sortBy' | 'cellHeight'> & { showHeader?: boolean };

export function TablePanel(props: PanelProps<Options>) {
  const { data, width, height, timeRange, options } = props;
  const [frame] = data.series;
  if (!frame?.length) {
    return <NoData {...props} />;
  }
  const { sortBy, cellHeight, showHeader = true } = options;
  return (
    <TableNG
      {...{ width, height, timeRange, sortBy, cellHeight }}
      data={frame}
      noHeader={!showHeader}
      structureRev={data.structureRev}
    />
  );
}

export function TextPanel({ options, replaceVariables }: PanelProps<{ content?: string }>) {
  // `renderMarkdown` sanitizes what it returns.
  const html = renderMarkdown(replaceVariables(options.content ?? ''));
  return <div className="markdown-html" dangerouslySetInnerHTML={{ __html: html }} />;
}
