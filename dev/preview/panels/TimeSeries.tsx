import {
  type DataFrame,
  DataFrameView,
  dateTimeFormat,
  FieldType,
  formattedValueToString,
  getFieldDisplayName,
  type PanelProps,
} from '@grafana/data';
import { LegendDisplayMode, type VizLegendOptions } from '@grafana/schema';
import { SeriesTable, TimeSeries, TooltipPlugin2, type UPlotConfigBuilder } from '@grafana/ui';
import { useLayoutEffect, useState } from 'react';
import { createPortal } from 'react-dom';
import type uPlot from 'uplot';
import { NoData } from './NoData';

const LEGEND: VizLegendOptions = {
  showLegend: true,
  displayMode: LegendDisplayMode.List,
  placement: 'bottom',
  calcs: [],
};
const MARKER = { position: 'absolute', height: '100%', width: 6, borderLeft: '1px dashed #00b5d9' } as const;
const HOVER_ALL_SERIES = 1;

export function TimeSeriesPanel(props: PanelProps<{ legend?: VizLegendOptions }>) {
  const { data, options, timeZone, onChangeTimeRange } = props;
  const has = (frame: DataFrame, type: FieldType) => frame.fields.some((field) => field.type === type);
  const frames = data.series.filter((f) => f.length > 0 && has(f, FieldType.time) && has(f, FieldType.number));
  if (frames.length === 0) {
    return <NoData {...props} />;
  }
  return (
    <TimeSeries {...props} frames={frames} structureRev={data.structureRev} legend={{ ...LEGEND, ...options.legend }}>
      {(config, { fields: [time, ...values] }) => (
        <>
          <TooltipPlugin2
            config={config}
            hoverMode={HOVER_ALL_SERIES}
            queryZoom={onChangeTimeRange}
            render={(_plot, [row]) => (
              <div style={{ padding: 8 }}>
                <SeriesTable
                  timestamp={dateTimeFormat(time.values[row ?? 0], { timeZone })}
                  series={values.map((field) => {
                    const shown = field.display!(field.values[row ?? 0]);
                    return {
                      label: getFieldDisplayName(field),
                      color: shown.color,
                      value: formattedValueToString(shown),
                    };
                  })}
                />
              </div>
            )}
          />
          <Annotations config={config} frames={data.annotations ?? []} />
        </>
      )}
    </TimeSeries>
  );
}

function Annotations({ config, frames }: { config: UPlotConfigBuilder; frames: DataFrame[] }) {
  const [drawn, setDrawn] = useState<{ plot: uPlot }>();
  useLayoutEffect(() => config.addHook('draw', (plot) => setDrawn({ plot })), [config]);
  if (!drawn) {
    return null;
  }
  const events = frames.flatMap((frame) => new DataFrameView<{ time: number; text: string }>(frame).toArray());
  const markers = events.map(({ time, text }, index) => (
    <span key={index} role="note" title={text} style={{ ...MARKER, left: drawn.plot.valToPos(time, 'x') }} />
  ));
  return createPortal(markers, drawn.plot.over);
}
