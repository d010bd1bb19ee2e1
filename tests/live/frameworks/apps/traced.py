"""Runs another app with OpenTelemetry on: traced.py INSTRUMENTATION APP [ARGUMENT...]"""

import os
import runpy
import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

if "OTEL_EXPORTER_OTLP_ENDPOINT" not in os.environ:
    sys.exit("Baton gave no address for the spans")
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)

_, instrumentation, *sys.argv = sys.argv
match instrumentation:
    case "pydantic-ai":
        from pydantic_ai import Agent

        Agent.instrument_all()
    case "openinference-agents":
        from agents import set_trace_processors, set_tracing_disabled
        from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

        # The instrumentor needs the SDK's spans, but not the processor that uploads them.
        set_trace_processors([])
        set_tracing_disabled(False)
        OpenAIAgentsInstrumentor().instrument()
    case "openinference-langchain":
        from openinference.instrumentation.langchain import LangChainInstrumentor

        LangChainInstrumentor().instrument()
    case "openllmetry-langchain":
        from opentelemetry.instrumentation.langchain import LangchainInstrumentor

        LangchainInstrumentor().instrument()
    case "agent-framework":
        from agent_framework.observability import enable_instrumentation

        enable_instrumentation(enable_sensitive_data=True)
    case "adk":
        os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
    case _:
        sys.exit(f"no instrumentation is named {instrumentation}")
runpy.run_path(sys.argv[0], run_name="__main__")
