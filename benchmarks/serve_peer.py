"""What one would write without `streamnb serve`: FastAPI around river, on Uvicorn."""

from fastapi import FastAPI
from pydantic import BaseModel
from river import feature_extraction, naive_bayes

app = FastAPI()
model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()


class Message(BaseModel):
    text: str
    label: str | None = None


@app.post("/predict")
async def predict(message: Message) -> dict[str, float]:
    return model.predict_proba_one(message.text)


@app.post("/learn")
async def learn(messages: list[Message]) -> None:
    for message in messages:
        model.learn_one(message.text, message.label)
