"""Calls a server through one real client. Reads a JSON task from standard input and prints what came back."""

import asyncio
import json
import sys

import numpy as np
import pandas as pd


def tensor_of(values, datatype):
    if datatype == "BYTES":
        return np.array([(value or "").encode() for value in values], object).reshape(-1, 1)
    return np.array(values, float).reshape(-1, 1)


def texts(array):
    return [value.decode() if isinstance(value, bytes) else value for value in array.ravel()]


def triton(address, model, key, columns):
    import tritonclient.http as http
    from tritonclient.utils import InferenceServerException

    client, headers = http.InferenceServerClient(address), {"Authorization": f"Bearer {key}"}
    described = client.get_model_metadata(model, headers=headers)

    def infer(tensors, binary=True, **options):
        inputs = [
            http.InferInput(name, list(array.shape), datatype).set_data_from_numpy(array, binary)
            for name, datatype, array in tensors
        ]
        # The client writes into the headers that it is given.
        result = client.infer(model, inputs, headers=dict(headers), **options)
        return [result.as_numpy("prediction").tolist(), texts(result.as_numpy("label"))]

    named = [(t["name"], t["datatype"], tensor_of(columns[t["name"]], t["datatype"])) for t in described["inputs"]]
    as_json = [http.InferRequestedOutput(name, binary_data=False) for name in ("prediction", "label")]
    answers = {
        "binary": infer(named),
        "json": infer(named[::-1], binary=False, outputs=as_json),
        "version": infer(named, model_version=described["versions"][0]),
        **{way: infer(named, request_compression_algorithm=way) for way in ("gzip", "deflate")},
    }
    if all(datatype == "FP64" for _, datatype, _ in named):
        matrix = np.hstack([array for _, _, array in named])
        answers["matrix"] = infer([("input-0", "FP64", matrix)])
        answers["json matrix"] = infer([("input-0", "FP64", matrix)], binary=False)
    try:
        refusal = infer(named[1:])
    except InferenceServerException as error:
        refusal = error.message()
    ready = [client.is_server_live(), client.is_server_ready(), client.is_model_ready(model, headers=headers)]
    return {"answers": answers, "ready": ready, "refusal": refusal}


async def kserve(address, model, key, columns):
    import httpx
    from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

    url, headers = f"http://{address}", {"Authorization": f"Bearer {key}"}
    described = httpx.get(f"{url}/v2/models/{model}", headers=headers).json()

    async def infer(tensors, binary, **options):
        inputs = []
        for tensor in tensors:
            array = tensor_of(columns[tensor["name"]], tensor["datatype"])
            inputs.append(InferInput(tensor["name"], list(array.shape), tensor["datatype"]))
            inputs[-1].set_data_from_numpy(array, binary)
        result = await client.infer(url, InferRequest(model, inputs, **options), model, dict(headers))
        return [result.outputs[0].as_numpy().tolist(), texts(result.outputs[1].as_numpy())]

    async with InferenceRESTClient(RESTConfig(protocol="v2")) as client:
        answers = {
            "json": await infer(described["inputs"], False),
            "binary": await infer(described["inputs"], True, parameters={"binary_data_output": True}),
        }
        try:
            refusal = await infer(described["inputs"][1:], False)
        except httpx.HTTPStatusError as error:
            refusal = str(error)
        ready = [
            await client.is_server_live(url),
            await client.is_server_ready(url),
            await client.is_model_ready(url, model, headers),
        ]
    return {"answers": answers, "ready": ready, "refusal": refusal}


def sagemaker(address, model, key, columns):
    import boto3

    client = boto3.client(
        "sagemaker-runtime",
        endpoint_url=f"http://{address}",
        region_name="us-east-1",
        aws_access_key_id="dummy",
        aws_secret_access_key="dummy",
    )

    def invoke(frame, **options):
        body = frame.to_csv(header=False, index=False).encode()
        return client.invoke_endpoint(EndpointName=model, Body=body, ContentType="text/csv", **options)["Body"].read()

    frame = pd.DataFrame(columns)
    as_json = json.loads(invoke(frame, Accept="application/json"))

    def with_labels(lines):
        return [[json.loads(f"[{line}]") for line in lines.decode().splitlines()], as_json["labels"]]

    answers = {
        "json": [as_json["predictions"], as_json["labels"]],
        "csv": with_labels(invoke(frame)),
        "row by row": with_labels(b"".join(invoke(frame[row : row + 1]) for row in range(len(frame)))),
    }
    try:
        refusal = invoke(frame.iloc[:, 1:]).decode()
    except client.exceptions.ClientError as error:
        refusal = error.response["ResponseMetadata"]["HTTPStatusCode"]
    return {"answers": answers, "refusal": refusal}


def mlflow(address, model, key, columns):
    from mlflow.pyfunc.scoring_server.client import ScoringServerClient

    client, frame = ScoringServerClient(*address.split(":")), pd.DataFrame(columns)
    client.ping()

    def invoke(data):
        result = client.invoke(data)
        return [result.get_predictions("ndarray").tolist(), result["labels"]]

    answers = {
        "frame": invoke(frame.iloc[:, ::-1]),
        "array": invoke(frame.to_numpy()),
        "arrays": invoke({name: frame[name].to_numpy() for name in frame}),
        "records": invoke(frame.to_dict("records")),
    }
    try:
        refusal = invoke(frame.iloc[:, 1:])
    except Exception as error:
        refusal = str(error)
    return {"answers": answers, "refusal": refusal, "version": client.get_version()}


if __name__ == "__main__":
    client = {"triton": triton, "kserve": kserve, "sagemaker": sagemaker, "mlflow": mlflow}[sys.argv[1]]
    result = client(**json.load(sys.stdin))
    print(json.dumps(asyncio.run(result) if asyncio.iscoroutine(result) else result))
